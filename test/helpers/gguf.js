// Writes GGUF version 3, the file format of llama.cpp's models. Only the types that a tiny model needs.

const ALIGNMENT = 32;
const TYPE = { uint32: 4, int32: 5, float32: 6, bool: 7, string: 8, array: 9 };
const FLOAT32_TENSOR = 0;

function encoder(size, method) {
  return (value) => {
    const bytes = Buffer.alloc(size);
    bytes[method](value);
    return bytes;
  };
}

const uint32 = encoder(4, 'writeUInt32LE');
const int32 = encoder(4, 'writeInt32LE');
const float32 = encoder(4, 'writeFloatLE');
const uint64 = (value) => encoder(8, 'writeBigUInt64LE')(BigInt(value));
const bool = (value) => Buffer.of(Number(value));
const string = (text) => Buffer.concat([uint64(Buffer.byteLength(text)), Buffer.from(text)]);
const ENCODE = { uint32, int32, float32, bool, string };

const padded = (bytes) => Buffer.concat([bytes], Math.ceil(bytes.length / ALIGNMENT) * ALIGNMENT);

function typed(type, value) {
  if (!Array.isArray(value)) return [uint32(TYPE[type]), ENCODE[type](value)];
  return [uint32(TYPE.array), uint32(TYPE[type]), uint64(value.length), ...value.map(ENCODE[type])];
}

/** `metadata` maps a key to `[type, value or values]`. `tensors` maps a name to a list of numbers, or of rows. */
export function gguf(metadata, tensors) {
  const header = [Buffer.from('GGUF'), uint32(3)];
  header.push(uint64(Object.keys(tensors).length), uint64(Object.keys(metadata).length));
  for (const [key, [type, value]] of Object.entries(metadata)) header.push(string(key), ...typed(type, value));

  const data = [];
  let offset = 0;
  for (const [name, values] of Object.entries(tensors)) {
    const shape = Array.isArray(values[0]) ? [values[0].length, values.length] : [values.length];
    header.push(string(name), uint32(shape.length), ...shape.map(uint64), uint32(FLOAT32_TENSOR), uint64(offset));
    data.push(padded(Buffer.concat(values.flat().map(float32))));
    offset += data.at(-1).length;
  }
  return Buffer.concat([padded(Buffer.concat(header)), ...data]);
}
