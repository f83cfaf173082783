import static java.nio.charset.StandardCharsets.UTF_8;

import java.util.concurrent.atomic.AtomicLong;
import java.util.zip.CRC32;

/** The count and checksum of a job's results. Tasks run in this JVM, so they can report through statics. */
class Tally {
  static final AtomicLong entries = new AtomicLong();
  static final AtomicLong crcSum = new AtomicLong();

  static void add(String entry) {
    CRC32 crc = new CRC32();
    crc.update(entry.getBytes(UTF_8));
    crcSum.addAndGet(crc.getValue());
    entries.incrementAndGet();
  }

  static void printAndExit(double seconds) {
    long checksum = crcSum.get() & 0xffffffffL;
    System.out.println("{\"seconds\":" + seconds + ",\"entries\":" + entries + ",\"checksum\":" + checksum + "}");
    System.exit(0);
  }
}
