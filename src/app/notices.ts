const REMEMBERED = 1000;

/** Gives a function that says whether a notice is new. Its memory is bounded, so an old one may come again. */
export function noticeFilter(): (message: string) => boolean {
  const said = new Set<string>();
  return (message) => {
    if (said.has(message)) return false;
    if (said.size >= REMEMBERED) said.clear();
    said.add(message);
    return true;
  };
}
