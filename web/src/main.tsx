import { type FunctionComponent, render } from "preact";
import { useErrorBoundary, useState } from "preact/hooks";
import { keepFocusInPlace } from "./focus.ts";
import { connect, type Link, useLive } from "./live.ts";
import { Compare } from "./pages/compare.tsx";
import { History } from "./pages/history.tsx";
import { NotFound } from "./pages/not_found.tsx";
import { Now } from "./pages/now.tsx";
import type { PageProps } from "./pages/page.ts";
import { ReviewPage } from "./pages/review.tsx";
import { RunPage } from "./pages/run.tsx";
import { Search } from "./pages/search.tsx";
import { SettingsPage } from "./pages/settings.tsx";
import { Tools } from "./pages/tools.tsx";
import { Pending } from "./parts/basics.tsx";
import { Icon } from "./parts/icons.tsx";
import { Prose } from "./parts/prose.tsx";
import { SignedIn, SignIn } from "./parts/signin.tsx";
import { setQuery, startRouter, useAddress } from "./router.ts";
import type { Overview } from "./shapes.ts";
import { toggleTheme, useTheme } from "./theme.ts";

const PAGES: Record<string, [string, FunctionComponent<PageProps>]> = {
  "/": ["Now", Now],
  "/history": ["History", History],
  "/review": ["Review", ReviewPage],
  "/compare": ["Compare", Compare],
  "/tools": ["Tools", Tools],
  "/search": ["Search", Search],
  "/settings": ["Settings", SettingsPage],
};
const LINK_WORDS = {
  connecting: "Connecting",
  live: "Connected",
  lost: "Disconnected",
  locked: "Locked",
};

function App() {
  const address = useAddress(), { overview, link } = useLive();
  const path = address.pathname.replace(/(.)\/$/, "$1");
  const other = useTheme() === "dark" ? "light" : "dark";
  return (
    <>
      <a class="skip" href="#page">Skip to the page</a>
      <header class="top">
        <div>
          <a class="brand" href="/">
            <img src="/assets/icon.svg" alt="" />ctxwatch
          </a>
          <nav aria-label="Pages">
            {Object.entries(PAGES).map(([href, [name]]) => (
              <a key={href} href={href} aria-current={href === path ? "page" : undefined}>{name}</a>
            ))}
          </nav>
          <span class={`connection ${link}`} role="status">
            <i class="dot" />
            {LINK_WORDS[link]}
          </span>
          {link !== "locked" && overview?.account && <SignedIn account={overview.account} />}
          <button
            type="button"
            class="plain"
            aria-label={`Switch to the ${other} theme`}
            onClick={toggleTheme}
          >
            <Icon name={other} />
          </button>
        </div>
      </header>
      <main id="page" tabIndex={-1} class={link}>
        <Notices {...{ overview, link }} />
        {link === "locked"
          ? <SignIn wasRefused={hadToken && !overview} />
          : overview && <Page key={path} {...{ path, overview, address }} />}
      </main>
    </>
  );
}

function Page({ path, ...props }: PageProps & { path: string }) {
  const [error] = useErrorBoundary((fault) => console.error(fault));
  if (error) return <Pending error={`This page cannot be shown: ${error.message}`} />;
  const Shown = path.startsWith("/runs/") ? RunPage : PAGES[path]?.[1] ?? NotFound;
  return <Shown {...props} />;
}

function Notices({ overview, link }: { overview?: Overview; link: Link }) {
  // Dismissed until the tab closes, so that one odd file's warning is not on every page.
  const [hidden, setHidden] = useState<string[]>(() => JSON.parse(sessionStorage.hidden ?? "[]"));
  const hide = (line: string) => {
    sessionStorage.hidden = JSON.stringify([...hidden, line]);
    setHidden([...hidden, line]);
  };
  return (
    <div class="notices">
      {link === "lost" && (
        <p class="notice critical" role="alert">
          <Icon name="critical" />
          <span class="words">
            ctxwatch does not answer, so these figures are old. The page catches up when it is back.
          </span>
        </p>
      )}
      {overview?.demo && (
        <p class="notice accent">
          <b>Demo</b> Scripted agents in a throw-away store. None of this is your data.
        </p>
      )}
      {overview?.progress && (
        <p class="notice accent">
          {overview.progress.stage}…
          <progress max={100} value={overview.progress.percent} aria-label="Progress" />
        </p>
      )}
      {overview?.troubles.filter((line) => !hidden.includes(line)).map((line) => (
        <p key={line} class="notice warning">
          <Icon name="warning" />
          <span class="words">
            <Prose text={line} />
          </span>
          <button
            type="button"
            class="plain"
            onClick={() =>
              hide(line)}
          >
            Dismiss
          </button>
        </p>
      ))}
    </div>
  );
}

const hadToken = new URLSearchParams(location.search).has("token");
startRouter();
keepFocusInPlace();
// Remove the token from the address: the server has exchanged it for a cookie.
if (hadToken) setQuery({ token: null });
connect();
// Charts measure their text once, so the font comes first.
document.fonts.load("1em Inter").finally(() => render(<App />, document.body));
