import { render } from 'preact';
import { App } from './parts/app.tsx';
import { keepFocus } from './state/focus.ts';
import { lookAgain, openFromAddress, start } from './state/navigation.ts';

addEventListener('hashchange', openFromAddress);
addEventListener('focus', lookAgain);
addEventListener('online', lookAgain);
keepFocus();
openFromAddress();
start();
render(<App />, document.body);
