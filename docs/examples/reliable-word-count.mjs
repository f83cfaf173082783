// A word count in spouts and bolts. The splitter fails every third sentence once, and the spout replays it.
// Run: node docs/examples/reliable-word-count.mjs
import { FailedError, LocalCluster, ReplayingSpout, TopologyBuilder } from 'leister/core';

const sentences = [
  'the cow jumped over the moon',
  'an apple a day keeps the doctor away',
  'four score and seven years ago',
  'snow white and the seven dwarfs',
  'the moon and the cow',
];

let finish;
const finished = new Promise((resolve) => (finish = resolve));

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
    if (++this.acked === sentences.length) finish();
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

const totals = [];

class Count {
  counts = new Map();

  execute({ values: { word } }) {
    this.counts.set(word, (this.counts.get(word) ?? 0) + 1);
  }

  cleanup() {
    totals.push(...this.counts);
  }
}

const builder = new TopologyBuilder();
builder.setSpout('sentences', () => new ReplayingSpout(new Sentences(), { backoff: '10ms' }));
builder.setBasicBolt('split', () => new Split(), 2).fieldsGrouping('sentences', ['id']);
builder.setBasicBolt('count', () => new Count(), 3).fieldsGrouping('split', ['word']);

const cluster = new LocalCluster();
const { done } = await cluster.submitTopology('words', {}, builder.createTopology());
await Promise.race([finished, done]);
const { components } = await cluster.killTopology('words');

totals.sort(([a, m], [b, n]) => n - m || a.localeCompare(b));
for (const [word, count] of totals.slice(0, 5)) console.log(word, count);
console.log(`${components.sentences.acked} sentences acked, ${components.sentences.failed} replayed`);
