import { useState } from "preact/hooks";
import { call, withQuery } from "../api.ts";
import { connect } from "../live.ts";
import type { Account } from "../shapes.ts";

const WRONG_TOKEN = "That is not this dashboard's token.";

/** Signs in without leaving the address, so that a shared link opens its view. */
export function SignIn({ wasRefused }: { wasRefused: boolean }) {
  const [token, setToken] = useState("");
  const [error, setError] = useState(wasRefused ? WRONG_TOKEN : "");
  const signIn = (submit: Event) => {
    submit.preventDefault();
    // The server answers the right token with a cookie.
    fetch(withQuery("/", { token: token.trim() })).then(
      (response) => response.ok ? connect() : setError(WRONG_TOKEN),
      () => setError("ctxwatch does not answer."),
    );
  };
  return (
    <form class="card empty welcome" onSubmit={signIn}>
      <h1>This dashboard needs its token</h1>
      <p class="muted">
        Open the address that <kbd>ctxwatch</kbd> printed, or paste what <kbd>ctxwatch token</kbd>
        {" "}
        prints. On a team's server, paste your personal token.
      </p>
      <div class="actions">
        <input
          type="password"
          aria-label="Token"
          aria-invalid={Boolean(error)}
          aria-describedby="token-error"
          autocomplete="off"
          required
          value={token}
          onInput={(input) => (setToken(input.currentTarget.value), setError(""))}
        />
        <button type="submit" class="primary">Open</button>
      </div>
      <p id="token-error" class="toned critical" role="alert">{error}</p>
    </form>
  );
}

/** Whose personal token the page is using. A reload then drops all that it has shown. */
export function SignedIn({ account }: { account: Account }) {
  const signOut = () => call("/sign-out", "POST").finally(() => location.reload());
  return (
    <span class="account">
      <span class="muted">{account.name}{account.admin && " (admin)"}</span>
      <button type="button" class="plain" onClick={signOut}>Sign out</button>
    </span>
  );
}
