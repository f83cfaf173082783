import type { EventTimeNode } from '../../contracts/plan.ts';
import { NO_TIME, type Advancing, type Mode } from '../protocol.ts';
import { NO_LINE, originOf } from './cursor.ts';

/** A partition's watermark under one `eventTime`, and the origin of the row that raised it, in two parts. */
export interface PartitionWatermark {
  watermark: number;
  prefix: string | null;
  line: number;
  /** See `PartitionTime.latest`. */
  latest: number | undefined;
  /** The rows that were not late, in this attempt. */
  onTime: number;
}

export const newWatermark = (
  watermark: number = NO_TIME,
  prefix: string | null = null,
  latest?: number,
): PartitionWatermark => ({ watermark, prefix, line: NO_LINE, latest, onTime: 0 });

export type Advanced = Pick<Advancing, 'floor' | 'to'>;

export function advancedIn(mode: Mode, { id }: EventTimeNode): Advanced {
  const own = mode.kind === 'read' ? mode.advances.find(({ node }) => node === id) : undefined;
  return own ?? { floor: NO_TIME, to: NO_TIME };
}

export const raisedBy = ({ prefix, line }: PartitionWatermark): string | null =>
  prefix === null ? null : originOf(prefix, line);
