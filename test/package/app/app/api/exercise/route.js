import { exercise } from '../../../shop.mjs';

export const POST = async (request) => Response.json(await exercise(await request.json()));
