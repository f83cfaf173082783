// A word count in spouts and bolts. The splitter fails every third sentence once, and the spout replays it.
//   leister run reliable-word-count.mjs --ui 8080    runs it on worker threads, until Ctrl-C
//   node reliable-word-count.mjs                     runs it in a LocalCluster of its own, and ends
import { realpathSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { FailedError, LocalCluster, ReplayingSpout, TopologyBuilder } from 'leister/core';

const sentences = [
  'the cow jumped over the moon',
  'an apple a day keeps the doctor away',
  'four score and seven years ago',
  'snow white and the seven dwarfs',
  'the moon and the cow',
];

let onFinished = () => console.log('Every sentence is counted. Ctrl-C prints the counts.');
let onCount = (word, count) => console.log(word, count);

class Sentences {
  outputs = { default: ['id', 'sentence'] };
  sent = 0;
  acked = 0;

  open(context, collector) {
    this.collector = collector;
  }

  nextTuple() {
    if (this.sent === sentences.length) return;
    const id = this.sent++;
    this.collector.emit({ id, sentence: sentences[id] }, { messageId: id });
  }

  // Called when every word of the sentence has been counted.
  ack() {
    if (++this.acked === sentences.length) onFinished();
  }
}

class Split {
  outputs = { default: ['word'] };
  tried = new Set();

  execute({ values: { id, sentence } }, collector) {
    if (id % 3 === 0 && !this.tried.has(id)) {
      this.tried.add(id);
      // Nothing has been emitted yet. Words sent before a failure would be counted again on the replay.
      throw new FailedError();
    }
    for (const word of sentence.split(' ')) collector.emit({ word });
  }
}

class Count {
  counts = new Map();

  execute({ values: { word } }) {
    this.counts.set(word, (this.counts.get(word) ?? 0) + 1);
  }

  cleanup() {
    for (const [word, count] of this.counts) onCount(word, count);
  }
}

const builder = new TopologyBuilder();
builder.setSpout('sentences', () => new ReplayingSpout(new Sentences(), { backoff: '10ms' }));
builder.setBasicBolt('split', () => new Split(), 2).fieldsGrouping('sentences', ['id']);
builder.setBasicBolt('count', () => new Count(), 3).fieldsGrouping('split', ['word']);

const topology = builder.createTopology();
export default topology;

async function main() {
  const totals = [];
  onCount = (word, count) => totals.push([word, count]);
  const finished = new Promise((resolve) => (onFinished = resolve));

  const cluster = new LocalCluster();
  const { done } = await cluster.submitTopology('words', {}, topology);
  await Promise.race([finished, done]);
  const { components } = await cluster.killTopology('words');

  totals.sort(([a, m], [b, n]) => n - m || a.localeCompare(b));
  for (const [word, count] of totals.slice(0, 5)) console.log(word, count);
  console.log(`${components.sentences.acked} sentences acked, ${components.sentences.failed} replayed`);
}

// `leister run` and its workers import this file, which must then start nothing.
if (process.argv[1] && realpathSync(process.argv[1]) === fileURLToPath(import.meta.url)) await main();
