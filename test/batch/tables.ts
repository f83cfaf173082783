// Tables for the programs of deploys.ts.

/** Rows that set each key to its value. */
export const rows = (values: object) => Object.entries(values).map(([k, v]) => ({ k, v }));

/** A source's rows as the table `SOURCE-table`. */
export const tableOf = (from: any, source = 'in', options = {}) =>
  from(source)
    .groupBy((row) => row.k)
    .table(`${source}-table`, { value: (row) => row.v, ...options });

export const changed = (changes: any[]) =>
  changes.map(({ key, before, after }) => `${key}: ${before}>${after}`);
