// The workloads. Each names its input, its job in ../jobs, and where that job leaves its results.
import { readdirSync, statSync } from 'node:fs';
import { join } from 'node:path';

const onParts = (input, job, results) => ({ input, job, results, reads: ['part'] });
const query = (...reads) => ({ input: 'nexmark', job: 'nexmark', results: 'checksum', reads });

export const WORKLOADS = {
  words: onParts('words', 'words', 'state'),
  windows: onParts('windows', 'windows', 'rows'),
  'windows-csv': onParts('windows-csv', 'windows-csv', 'rows'),
  keys: onParts('keys', 'keys', 'state'),
  shapes: onParts('shapes', 'shapes', 'state'),
  'shapes-shuffled': onParts('shapes-shuffled', 'shapes', 'state'),
  q1: query('bid'),
  q3: query('auction', 'person'),
  q4: query('auction', 'bid'),
  q5: query('bid'),
  q7: query('bid'),
  q8: query('auction', 'person'),
  q9: query('auction', 'bid'),
  q11: query('bid'),
  q15: query('bid'),
  q18: query('bid'),
  q19: query('bid'),
  q20: query('auction', 'bid'),
};

const withJob = (job) => Object.keys(WORKLOADS).filter((name) => WORKLOADS[name].job === job);

/** Those that the floor and Bytewax have too. */
export const BASIC = ['words', 'windows', 'keys'];
export const SHAPES = withJob('shapes');
export const QUERIES = withJob('nexmark');

export const bytesOf = (files) =>
  files.reduce((total, file) => total + (statSync(file, { throwIfNoEntry: false })?.size ?? 0), 0);

/** The size of those files in `data` that the workload reads. */
export const inputBytes = (workload, data) =>
  bytesOf(
    readdirSync(data)
      .filter((name) => WORKLOADS[workload].reads.includes(name.split('-')[0]))
      .map((name) => join(data, name)),
  );
