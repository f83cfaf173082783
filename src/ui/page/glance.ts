// The top of the page: the verdict, the findings and the four answers, as `answersOf` gives them.
import type { Answers } from './answers.ts';
import { bar, byId, h, show } from './dom.ts';

/** A text node for each sentence, so that one which changes leaves a selection in another alone. */
const bySentence = (text: string): string[] => text.split(/(?<=\. )/);

export function showGlance({ verdict, findings, questions, rebuilt }: Answers): void {
  const linkTo = (panel: string | undefined): string | undefined =>
    panel === undefined || byId(panel).closest('[hidden]') ? undefined : `#${panel}`;
  byId('verdict').className = `card ${verdict.tone}`;
  show(byId('verdict-headline'), verdict.headline);
  show(byId('verdict-detail'), verdict.detail);
  show(
    byId('findings'),
    ...findings.map(({ id, level, headline, detail, advice, panel }) =>
      h(
        'li',
        { class: level === 'note' ? 'plain' : level, 'data-key': id },
        h('strong', '', headline),
        linkTo(panel) && h('a', { href: linkTo(panel), 'data-key': 'link' }, 'Details'),
        id === 'rebuild' && rebuilt !== null && bar(rebuilt, 'held'),
        h('p', { 'data-key': 'detail' }, ...bySentence(detail)),
        advice && h('p', { 'data-key': 'advice' }, h('b', '', 'What to do: '), advice),
      ),
    ),
  );
  show(
    byId('answers'),
    ...questions.map(({ question, tone, headline, detail, panel }) =>
      h(
        'div',
        `card answer ${tone}`,
        h('h2', '', h('a', { href: linkTo(panel) }, question)),
        h('strong', '', headline),
        h('p', '', ...bySentence(detail)),
      ),
    ),
  );
}
