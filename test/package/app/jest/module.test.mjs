import * as leister from 'leister';
import * as testing from 'leister/testing';
import suite from './suite.cjs';

suite(leister, testing);
