/** What a check could not hold is printed, since a test that passes shows nothing of what it was given back. */
export function tell(check: string, lines: readonly string[]): void {
  if (lines.length > 0) console.warn(lines.map((line) => `${check}: ${line}`).join('\n'));
}
