import { BlockWriter } from './block-writer.ts';
import type { Cursor } from './cursor.ts';
import type { Layer } from './layer.ts';
import { boundOf, compareLines, END, isDeletion, lineEnd, placeAt } from './lines.ts';

/** Applies sorted changes to a base. It writes only the blocks that they fall in, and joins those that get small. */
export function fold(base: Layer, changes: Cursor): void {
  for (let hasChange = changes.next(); hasChange;) {
    let block = base.covering(placeAt(changes.bytes, changes.start));
    const writer = new BlockWriter(base, block.first);
    for (; ; block = base.covering(block.end)) {
      base.remove(block);
      const { body } = block;
      const bound = boundOf(block.end);
      let at = 0;
      for (
        ;
        hasChange && compareLines(changes.bytes, changes.start, bound, 0) < 0;
        hasChange = changes.next()
      ) {
        const { bytes, start, end } = changes;
        let order = 1;
        while (at < body.length && (order = compareLines(body, at, bytes, start)) < 0)
          writer.add(body, at, (at = lineEnd(body, at)));
        if (order === 0) at = lineEnd(body, at);
        if (!isDeletion(changes)) writer.add(bytes, start, end);
        else if (order !== 0) continue;
        base.changed(bytes, start, end);
      }
      while (at < body.length) writer.add(body, at, (at = lineEnd(body, at)));
      if (block.end === END || !writer.isSmall) break;
    }
    writer.finish(block.end);
  }
  base.flush();
}
