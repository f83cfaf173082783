// Plays a range of seeds, and prints the first that fails as JSON, or null. With --story it is shrunk and told.
// Usage: node first-failure.mjs FIRST LAST [--story]
import { explain, tryOut } from './search.mjs';

const [first, last, flag] = process.argv.slice(2);

async function firstFailure() {
  for (let seed = Number(first); seed <= Number(last); seed++) {
    const error = await tryOut(seed, {});
    if (!error) continue;
    const story = flag === '--story' ? await explain(seed, error) : undefined;
    return { seed, sign: error.message.split('\n')[0], story };
  }
  return null;
}

console.log(JSON.stringify(await firstFailure()));
