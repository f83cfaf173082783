// Java programs from Maven Central, for the suites that run a real server.
import { execFile } from 'node:child_process';
import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { promisify } from 'node:util';

const CACHE = join(tmpdir(), 'leister-test-cache');
const COPY = 'org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies';

/**
 * Returns a folder that holds the jars of `artifacts` (each `group:artifact:version`) and of all that they need
 * at run time. They are downloaded once, with `mvn`. The class path is `${folder}/*`.
 */
export async function mavenJars(name, artifacts) {
  const pom = pomOf(artifacts);
  const folder = join(CACHE, `${name}-jars-${createHash('sha256').update(pom).digest('hex').slice(0, 10)}`);
  if (existsSync(folder)) return folder;
  await mkdir(CACHE, { recursive: true });
  const work = await mkdtemp(`${folder}-partial-`);
  try {
    await writeFile(join(work, 'pom.xml'), pom);
    await promisify(execFile)('mvn', ['-B', '-q', COPY, '-DincludeScope=runtime', '-DoutputDirectory=jars'], {
      cwd: work,
      env: { MAVEN_OPTS: '-Xmx256m -XX:+UseSerialGC -XX:TieredStopAtLevel=1', ...process.env },
      maxBuffer: 1 << 26,
    });
    // The folder appears whole or not at all, so neither a killed download nor a second one spoils it.
    await rename(join(work, 'jars'), folder);
  } catch (error) {
    if (existsSync(folder)) return folder;
    const why = error.code === 'ENOENT' ? 'install Maven, so that mvn is on the PATH' : error.stdout || error;
    throw new Error(`Cannot get ${artifacts.join(', ')}: ${why}`, { cause: error });
  } finally {
    await rm(work, { recursive: true, force: true });
  }
  return folder;
}

function pomOf(artifacts) {
  const coordinates = (text) => {
    const [group, artifact, version] = text.split(':');
    return `<groupId>${group}</groupId><artifactId>${artifact}</artifactId><version>${version}</version>`;
  };
  return `<project><modelVersion>4.0.0</modelVersion>${coordinates('test:jars:1')}<dependencies>
${artifacts.map((artifact) => `<dependency>${coordinates(artifact)}</dependency>`).join('\n')}
</dependencies></project>`;
}
