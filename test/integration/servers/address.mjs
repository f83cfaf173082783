// An address that can be moved from one local server to another, as a load balancer's or a name in DNS can.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export async function movableAddress(target) {
  const links = new Set();
  const listener = createServer({ noDelay: true }, (client) => {
    const link = [client, connect({ host: '127.0.0.1', port: target, noDelay: true })];
    links.add(link);
    for (const [from, to] of [link, link.toReversed()]) {
      from.pipe(to);
      from.on('error', () => to.destroy());
    }
  }).listen(0, '127.0.0.1');
  await once(listener, 'listening');
  const sockets = () => [...links].flat();
  return {
    port: listener.address().port,
    /** Connections that are open stay where they are. */
    moveTo: (port) => void (target = port),
    /** They stay open and carry nothing more, as if the server's machine had lost its power. */
    silence: () => sockets().forEach((socket) => socket.unpipe()),
    close() {
      listener.close();
      for (const socket of sockets()) socket.destroy();
    },
  };
}
