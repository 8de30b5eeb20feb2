// npm runs this after an install in a clone, and before it packs one. It is what builds an install from a git URL.
import { build, hasCompiler, isBuilt } from './compiler.js';

// `npm ci --omit=dev` brings no compiler, and should still succeed.
if (hasCompiler() && !isBuilt()) await build();
