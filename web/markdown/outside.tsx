import type { ComponentChildren } from 'preact';

// Addresses come from models and tools. Nothing is fetched from one, and only a click leads to one.

const INLINE_IMAGE = /^data:image\/(png|jpe?g|gif|webp);base64,/i;

export function safeUrl(address: string): URL | undefined {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return url && ['http:', 'https:', 'mailto:'].includes(url.protocol) ? url : undefined;
}

export function Link({ href, children }: { href: string; children: ComponentChildren }) {
  const url = safeUrl(href);
  if (!url) return <span>{children}</span>;
  return (
    <a href={url.href} title={url.href} target="_blank" rel="noopener noreferrer">
      {children}
    </a>
  );
}

export function Picture({ url, alt }: { url: string; alt: string }) {
  if (INLINE_IMAGE.test(url)) return <img class="picture" src={url} alt={alt} />;
  const host = safeUrl(url)?.host ?? (url.startsWith('data:') ? undefined : url);
  return (
    <Link href={url}>
      Image{alt && `: ${alt}`}
      {host && ` (${host})`}
    </Link>
  );
}
