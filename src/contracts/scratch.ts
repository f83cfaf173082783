/** Room outside memory for what one task holds of one batch. It costs nothing until it is used, and outlasts no crash. */
export interface Scratch {
  /** Takes well-formed text, and gives the function that reads it back. */
  put(text: string): () => string;
  close(): void;
}
