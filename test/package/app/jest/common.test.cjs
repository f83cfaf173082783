/* eslint-disable @typescript-eslint/no-require-imports */
require('./suite.cjs')(require('leister'), require('leister/testing'));
