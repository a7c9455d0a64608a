// Work that is not saved yet. It outlasts a reload and a visit to another page, but not the browser's tab or its user.
import { useState } from "preact/hooks";

const PREFIX = "quadflow.";
const USER = `${PREFIX}user`;

export function dropDraftsOfOthers(user: string) {
  if (sessionStorage.getItem(USER) === user) return;
  for (const key of Object.keys(sessionStorage)) {
    if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
  }
  sessionStorage.setItem(USER, user);
}

export function readDraft<T>(name: unknown[]): T | undefined {
  const text = sessionStorage.getItem(PREFIX + JSON.stringify(name));
  return text === null ? undefined : JSON.parse(text);
}

export function writeDraft(name: unknown[], value: unknown) {
  const key = PREFIX + JSON.stringify(name);
  if (value === undefined) sessionStorage.removeItem(key);
  else sessionStorage.setItem(key, JSON.stringify(value));
}

/** Like `useState`. It is undefined until something is changed, and setting it to undefined discards the work. */
export function useDraft<T>(name: unknown[]): [T | undefined, (value: T | undefined) => void] {
  const [value, setValue] = useState(() => readDraft<T>(name));
  const set = (edited: T | undefined) => {
    setValue(edited);
    writeDraft(name, edited);
  };
  return [value, set];
}
