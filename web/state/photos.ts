// Models see no more than this of an image, and some providers refuse one of 5 MB in base64, or of over 8,000 pixels.
const LONG_SIDE = 2048;
const MAX_BYTES = 3_500_000;
const MAX_SIDE = 8000;

/** A screenshot of a long page keeps this much of its width, so that it can still be read. */
const SHORT_SIDE = 1024;

const JPEG_QUALITY = 0.88;

const TAKEN = ['image/png', 'image/jpeg', 'image/webp'];

/** EXIF's orientation, other than upright, in either byte order. */
const TURNED = /0112000300000001000[2-8]|12010300010000000[2-8]00/;

/**
 * A photo as a model can use it: not too large, of a kind that it takes, and with its pixels the right way up, since a
 * model may not read which way the camera was held. Any other file comes back as it is.
 */
export async function fitPhoto(file: File): Promise<File> {
  // A GIF may move, and an SVG is text.
  if (!/^image\/(?!gif|svg)/.test(file.type)) return file;
  const image = await createImageBitmap(file).catch(() => undefined);
  if (!image) return file;
  try {
    const [short, long] = [Math.min(image.width, image.height), Math.max(image.width, image.height)];
    const scale = Math.min(1, Math.max(LONG_SIDE / long, SHORT_SIDE / short), MAX_SIDE / long);
    if (scale === 1 && file.size <= MAX_BYTES && TAKEN.includes(file.type) && !(await isTurned(file))) return file;
    const sharp = file.type === 'image/png' && (await draw(image, scale, 'image/png'));
    const blob = sharp && sharp.size <= MAX_BYTES ? sharp : await draw(image, scale, 'image/jpeg');
    const name = blob.type === file.type ? file.name : `${file.name.replace(/\.\w+$/, '')}.jpg`;
    return new File([blob], name, { type: blob.type });
  } finally {
    image.close();
  }
}

async function isTurned(file: File): Promise<boolean> {
  const head = new Uint8Array(await file.slice(0, 65_536).arrayBuffer());
  return TURNED.test(Array.from(head, (byte) => byte.toString(16).padStart(2, '0')).join(''));
}

function draw(image: ImageBitmap, scale: number, type: string): Promise<Blob> {
  const scaled = (side: number) => Math.max(1, Math.round(side * scale));
  const canvas = new OffscreenCanvas(scaled(image.width), scaled(image.height));
  const context = canvas.getContext('2d') as OffscreenCanvasRenderingContext2D;
  // What is transparent would be black in a JPEG.
  context.fillStyle = type === 'image/jpeg' ? 'white' : 'transparent';
  context.fillRect(0, 0, canvas.width, canvas.height);
  context.imageSmoothingQuality = 'high';
  context.drawImage(image, 0, 0, canvas.width, canvas.height);
  return canvas.convertToBlob({ type, quality: JPEG_QUALITY });
}
