export const asWord = (text: string) => text.replace(/\W+/g, '_').replace(/^_|_$/g, '');
