// One process of a search. It plays the seeds that it is sent, and answers with what they met.
import { explain, signOf, tryOut } from './search.mjs';

const explained = new Set();

process.on('message', async ({ from, to }) => {
  const tally = {};
  const failures = [];
  for (let seed = from; seed < to; seed++) {
    const error = await tryOut(seed, tally);
    if (!error) continue;
    const sign = signOf(error);
    failures.push({ seed, sign, story: explained.has(sign) ? undefined : await explain(seed, error) });
    explained.add(sign);
  }
  process.send({ tally, failures });
});
