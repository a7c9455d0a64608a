// Inputs that show exactly the value that they are given.
import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

export type Choices = (readonly [value: string, title: string])[];
export const asChoices = (values: string[]): Choices => values.map((value) => [value, value]);

interface InputProps {
  label: string;
  value: string;
  onChange(value: string): void;
  /** Whether the label stands above it. Otherwise only screen readers get it. */
  isCaptioned?: boolean;
}

export function Select({ label, value, onChange, isCaptioned, choices }: InputProps & { choices: Choices }) {
  const all: Choices = choices.some(([known]) => known === value) ? choices : [...choices, [value, value]];
  return (
    <Captioned caption={isCaptioned && label}>
      <select aria-label={label} value={value} onChange={(event) => onChange(event.currentTarget.value)}>
        {all.map(([choice, title]) => (
          <option key={choice} value={choice}>
            {title}
          </option>
        ))}
      </select>
    </Captioned>
  );
}

interface TextProps extends InputProps {
  placeholder?: string;
  list?: string;
}

export function TextInput({ label, value, onChange, isCaptioned, placeholder, list }: TextProps) {
  return (
    <Captioned caption={isCaptioned && label}>
      <input
        type="text"
        aria-label={label}
        value={value}
        placeholder={placeholder ?? (isCaptioned ? "" : label)}
        list={list}
        spellcheck={false}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    </Captioned>
  );
}

function Captioned({ caption, children }: { caption?: string | false; children: ComponentChildren }) {
  if (!caption) return <>{children}</>;
  return (
    <div class="captioned">
      <small aria-hidden="true">{caption}</small>
      {children}
    </div>
  );
}

interface ButtonProps {
  onClick(): void;
  look?: "primary" | "quiet";
  label?: string;
  disabled?: boolean;
  children: ComponentChildren;
}

/** A double click counts once. */
export function Button({ onClick, look, label, disabled, children }: ButtonProps) {
  return (
    <button
      type="button"
      class={look}
      aria-label={label}
      title={label}
      disabled={disabled}
      onClick={(event) => event.detail > 1 || onClick()}
    >
      {children}
    </button>
  );
}

interface ConfirmProps extends ButtonProps {
  question: string;
  answer: string;
}

/** A button that asks first. The frame's sandbox allows no dialogs of the browser's own. */
export function ConfirmButton({ question, answer, onClick, children, ...button }: ConfirmProps) {
  const [isAsking, setAsking] = useState(false);
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    if (isAsking) dialog.current?.showModal();
  }, [isAsking]);
  const close = () => dialog.current?.close();
  return (
    <>
      <Button {...button} onClick={() => setAsking(true)}>
        {children}
      </Button>
      {isAsking && (
        <dialog ref={dialog} aria-label={answer} onClose={() => setAsking(false)}>
          <p>{question}</p>
          <div class="row">
            <Button onClick={close}>Cancel</Button>
            <Button
              look="primary"
              onClick={() => {
                close();
                onClick();
              }}
            >
              {answer}
            </Button>
          </div>
        </dialog>
      )}
    </>
  );
}

interface FileProps {
  label: string;
  disabled?: boolean;
  onChoose(files: File[]): void;
}

export function FileButton({ label, disabled, onChoose }: FileProps) {
  return (
    <label class="button">
      {label}
      <input
        type="file"
        class="unseen"
        multiple
        disabled={disabled}
        onChange={({ currentTarget: input }) => {
          onChoose([...(input.files ?? [])]);
          input.value = ""; // Or choosing the same file again would be no change.
        }}
      />
    </label>
  );
}
