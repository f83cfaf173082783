// The build puts the thread's code in this module's place, so that it goes along into an application's bundle.
import { ownModule } from '../base/home.ts';

export const lookoutEntry = (): URL => ownModule('ui/lookout-thread');
