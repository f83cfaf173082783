export type Notice = (message: string) => void;

/** Passes on each message that is new. It forgets all at `remembered`, so 1 drops only a repeat of the last. */
export function withoutRepeats(tell: Notice, remembered = 1000): Notice {
  const said = new Set<string>();
  return (message) => {
    if (said.has(message)) return;
    if (said.size >= remembered) said.clear();
    said.add(message);
    tell(message);
  };
}

/** Tells why a call is being retried, whenever the reason changes. */
export const retryNotices = (tell: Notice): Notice => withoutRepeats((why) => tell(`Retrying: ${why}`), 1);
