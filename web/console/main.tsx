import { render } from 'preact';
import { keepFocus } from '../state/focus.ts';
import { Console, start } from './console.tsx';

keepFocus();
start();
render(<Console />, document.body);
