// Where Leister's files lie. No other module may ask `import.meta`, which an application's bundle changes or empties.
const [, folder, extension] = /^(file:.*\/)base\/home(\.[jt]s)$/.exec(import.meta.url) ?? [];

/** The URL of the folder of Leister's modules, or `undefined` in a bundle that does not know it. */
export const HOME: string | undefined = folder;

/** The way out of whatever a bundle cannot do. */
export const UNBUNDLE: string =
  // eslint-disable-next-line no-restricted-syntax -- the flag is esbuild's
  'keep "leister" out of the bundle, with --external:leister for esbuild or serverExternalPackages for Next.js';

/** A module's file, for a name such as `ui/scanner-thread`. Only for what has made sure of `HOME`. */
export function ownModule(name: string): URL {
  return new URL(`${folder}${name}${extension}`);
}
