import { crc32 } from 'node:zlib';

/** Counts results. Their checksum is the sum, modulo 2^32, of the CRC-32 of each one's fields joined by tabs. */
export class Tally {
  entries = 0;
  checksum = 0;

  add(...fields) {
    this.entries++;
    this.checksum = (this.checksum + crc32(fields.join('\t'))) >>> 0;
  }
}
