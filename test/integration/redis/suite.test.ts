import { storeSuite } from '../store-suite.ts';
import { sharedServer } from './support.ts';

const server = sharedServer();

storeSuite(() => server);
