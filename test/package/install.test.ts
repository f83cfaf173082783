// One file, so that its parts share the tarball and the projects, which cost more than their tests.
import { afterAll, describe, vi } from 'vitest';
import { applicationTests } from './application.ts';
import { removeProjects } from './project.ts';
import { starterTests } from './starter.ts';
import { tarballTests } from './tarball.ts';

// Any of them may be the one that waits for an install.
vi.setConfig({ testTimeout: 900_000 });
afterAll(removeProjects);

describe('the tarball', tarballTests);
describe('the starter', starterTests);
describe('an application', applicationTests);
