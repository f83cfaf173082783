// A real S3 server, SeaweedFS, on free loopback ports, with its data in a temporary folder. It is installed if missing.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { paginateListObjectsV2, S3 } from '@aws-sdk/client-s3';
import { daemon } from './daemon.mjs';
import { freePorts } from './ports.mjs';

const CONDA = join(tmpdir(), 'leister-servers', 'seaweedfs');
const Bucket = 'lake';

function install() {
  const program = join(CONDA, 'bin', 'weed');
  mkdirSync(dirname(CONDA), { recursive: true });
  const script = '[ -x "$0/bin/weed" ] || micromamba create -y -q -p "$0" -c conda-forge seaweedfs=4.18';
  spawnSync('flock', [`${CONDA}.lock`, 'sh', '-c', script, CONDA], { stdio: ['ignore', 2, 2] });
  if (!existsSync(program))
    throw new Error('Install micromamba, so that SeaweedFS can be installed with it.');
  return program;
}

/** Call `stop` at the end. Until then this process's AWS settings, which its children inherit, lead only here. */
export async function startS3() {
  const program = install();
  const dir = mkdtempSync(join(tmpdir(), 'leister-s3-'));
  const ports = await freePorts(8);
  const [accessKey, secretKey] = ['ALICE7Q2', 'hunter2-Vb8r'];
  const identities = [
    { name: 'alice', credentials: [{ accessKey, secretKey }], actions: ['Admin'] },
    { name: 'reader', credentials: [{ accessKey: 'READER7Q2', secretKey }], actions: ['Read', 'List'] },
  ];
  writeFileSync(join(dir, 's3.json'), JSON.stringify({ identities }));
  const flags = {
    dir,
    ip: '127.0.0.1',
    'ip.bind': '127.0.0.1',
    ...Object.fromEntries(
      ['s3', 'master', 'volume', 'filer'].flatMap((part, i) => [
        [`${part}.port`, ports[2 * i]],
        [`${part}.port.grpc`, ports[2 * i + 1]],
      ]),
    ),
    'master.telemetry': false,
    'master.volumeSizeLimitMB': 256,
    'volume.max': 64,
    'volume.minFreeSpace': 0,
    filer: true,
    s3: true,
    's3.port.iceberg': 0,
    's3.localSocket': join(dir, 's3.sock'),
    'filer.localSocket': join(dir, 'filer.sock'),
    's3.config': join(dir, 's3.json'),
  };
  const endpoint = `http://127.0.0.1:${ports[0]}`;
  const outer = { ...process.env };
  const plain = Object.fromEntries(Object.entries(outer).filter(([name]) => !name.startsWith('AWS_')));
  const setAws = (env) => {
    for (const name of Object.keys(process.env)) if (name.startsWith('AWS_')) delete process.env[name];
    Object.assign(process.env, env);
  };
  setAws({
    AWS_ENDPOINT_URL: endpoint,
    AWS_ACCESS_KEY_ID: accessKey,
    AWS_SECRET_ACCESS_KEY: secretKey,
    AWS_EC2_METADATA_DISABLED: 'true',
    AWS_CONFIG_FILE: join(dir, 'none'),
    AWS_SHARED_CREDENTIALS_FILE: join(dir, 'none'),
  });
  const client = new S3({
    endpoint,
    region: 'us-east-1',
    forcePathStyle: true,
    credentials: { accessKeyId: accessKey, secretAccessKey: secretKey },
  });
  const args = ['server', ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const server = daemon('SeaweedFS', program, args, { cwd: dir, env: plain }, async () => {
    await client.headBucket({ Bucket }).catch(() => client.createBucket({ Bucket }));
    return client.putObject({ Bucket, Key: 'ready', Body: 'yes' });
  });
  async function stop() {
    client.destroy();
    await server.kill();
    setAws(outer);
    rmSync(dir, { recursive: true, force: true, maxRetries: 5 });
  }
  await server.start().catch(async (error) => {
    await stop();
    throw error;
  });

  let count = 0;
  return {
    endpoint,
    secretKey,
    client,
    processes: { SeaweedFS: server },
    /** An unused folder. */
    newFolder() {
      const root = `data/${++count}/`;
      return {
        url: `s3://${Bucket}/${root}?endpoint=${endpoint}`,
        async list(folder = '') {
          const names = [];
          for await (const page of paginateListObjectsV2({ client }, { Bucket, Prefix: root + folder }))
            names.push(...(page.Contents ?? []).map(({ Key }) => Key.slice(root.length)));
          return names;
        },
        async read(name) {
          const { Body } = await client.getObject({ Bucket, Key: root + name });
          return Buffer.from(await Body.transformToByteArray());
        },
        remove: (name) => client.deleteObject({ Bucket, Key: root + name }),
      };
    },
    stop,
  };
}
