// One server for all of them, since it takes seconds to start.
import './mysql/sink.ts';
import './mysql/types.ts';
import './mysql/refusals.ts';
import './mysql/faults.ts';
