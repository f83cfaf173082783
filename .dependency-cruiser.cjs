// Lowest first. Imports point only to earlier lines, never along a line.
const layers = [
  ['base'],
  ['core'],
  ['engine'],
  ['contracts'],
  ['io'],
  ['batch', 'operators', 'stores', 'connectors'],
  ['pipeline'],
  ['hosts'],
  ['inspect'],
  ['run'],
  ['ui', 'testing'],
  ['cli'],
];

module.exports = {
  forbidden: [
    ...layers.flatMap((line, index) =>
      line.map((folder) => ({
        name: `layer-${folder}`,
        severity: 'error',
        from: { path: `^src/${folder}/` },
        to: {
          path: '^src/',
          pathNot: [
            `^src/(${[folder, ...layers.slice(0, index).flat()].join('|')})/`,
            // The entry points share the top line with the command line.
            ...(folder === 'cli' ? ['^src/[^/]+$'] : []),
          ],
        },
      })),
    ),
    {
      name: 'no-io-in-pure-layers',
      severity: 'error',
      from: { path: '^src/(base|core|engine|contracts|batch|operators|pipeline)/' },
      to: { dependencyTypes: ['core'], pathNot: '^(node:)?util$' },
    },
    {
      name: 'no-cycles',
      severity: 'error',
      from: {},
      to: { circular: true },
    },
  ],
  options: { doNotFollow: { path: 'node_modules' }, tsPreCompilationDeps: true },
};
