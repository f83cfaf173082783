import { BlockWriter } from './block-writer.ts';
import { BufferCursor, type Cursor } from './cursor.ts';
import type { Layer } from './layer.ts';
import { boundOf, compareLines, END, isDeletion, placeAt, type Line } from './lines.ts';

/** Applies sorted changes to a base. It writes only the blocks that they fall in, and joins those that get small. */
export function fold(base: Layer, changes: Cursor, onGone?: (line: Line) => void): void {
  for (let hasChange = changes.next(); hasChange;) {
    let block = base.covering(placeAt(changes.bytes, changes.start));
    const writer = new BlockWriter(base, block.first);
    for (; ; block = base.covering(block.end)) {
      base.remove(block);
      const old = new BufferCursor([block.body]);
      const bound = boundOf(block.end);
      let hasOld = old.next();
      for (
        ;
        hasChange && compareLines(changes.bytes, changes.start, bound, 0) < 0;
        hasChange = changes.next()
      ) {
        let order = 1;
        for (
          ;
          hasOld && (order = compareLines(old.bytes, old.start, changes.bytes, changes.start)) < 0;
          hasOld = old.next()
        )
          writer.add(old);
        if (order === 0) {
          onGone?.(old);
          hasOld = old.next();
        }
        if (!isDeletion(changes)) writer.add(changes);
        else if (order !== 0) continue;
        base.changed(changes);
      }
      for (; hasOld; hasOld = old.next()) writer.add(old);
      if (block.end === END || !writer.isSmall) break;
    }
    writer.finish(block.end);
  }
  base.flush();
}
