import { onTestFinished, vi } from 'vitest';

/** The lines that the test kit prints from now until the test ends. */
export function printed() {
  const lines: string[] = [];
  const warn = vi.spyOn(console, 'warn').mockImplementation((text) => void lines.push(...text.split('\n')));
  onTestFinished(() => warn.mockRestore());
  return lines;
}
