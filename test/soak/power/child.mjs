// Runs Leister in a story's folder. Given an act, it plays it. Otherwise it checks the images that it is told of.
import { writeSync } from 'node:fs';
import { seededRandom } from '../../../dist/testing/simulator/random.js';

const { place, act } = JSON.parse(process.argv[2]);
const { acts, play, check } = await import(`./${place.story}.mjs`);

if (act !== undefined) await play(place, acts[act], (fact) => writeSync(1, `${JSON.stringify(fact)}\n`));
else {
  process.on('message', ({ act, told, seed }) =>
    check(place, acts[act], told, seededRandom(seed)).then(
      () => process.send({}),
      (error) => process.send({ problem: error.message }),
    ),
  );
}
