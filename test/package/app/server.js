import { exercise } from './shop.mjs';

exercise(JSON.parse(process.argv[2])).then((report) => console.log(JSON.stringify(report)));
