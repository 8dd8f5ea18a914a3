// Runs oidc-provider on a free loopback port, prints its issuer, and ends with its input.

const http = require("node:http");

console.info = console.error; // its notices, which would come before the issuer
const { Provider } = require("oidc-provider");

const settings = {
  clients: [{ client_id: "resource", client_secret: "resource", grant_types: [], response_types: [], redirect_uris: [] }],
  features: {
    devInteractions: { enabled: false }, // their pages load a font from the internet, and so does the default for errors
    registration: { enabled: true },
    revocation: { enabled: true },
    introspection: { enabled: true, allowedPolicy: () => true },
    resourceIndicators: { enabled: true, getResourceServerInfo: () => ({ scope: "read write", accessTokenFormat: "opaque" }) },
  },
  renderError: (context, error) => {
    context.body = error;
  },
};

const page = `<!doctype html><html lang="en"><title>Sign in</title><link rel="icon" href="data:,">
<form method="post"><button id="allow">Allow</button></form></html>`;

/** Signs the one account in, and grants all that the client asked for. */
async function allow(provider, request, response) {
  const { params } = await provider.interactionDetails(request, response);
  const grant = new provider.Grant({ accountId: "someone", clientId: params.client_id });
  grant.addOIDCScope(params.scope);
  grant.addResourceScope(params.resource, params.scope);
  await provider.interactionFinished(request, response, { login: { accountId: "someone" }, consent: { grantId: await grant.save() } });
}

const server = http.createServer().listen(0, "127.0.0.1", () => {
  const provider = new Provider(`http://127.0.0.1:${server.address().port}`, settings);
  const issued = [];
  provider.on("access_token.saved", (token) => issued.push(token));
  provider.on("refresh_token.saved", (token) => issued.push(token));
  const standard = provider.callback();
  server.on("request", async (request, response) => {
    if (request.url.startsWith("/end-")) {
      const ended = issued.filter((token) => request.url === "/end-grants" || token.kind === "AccessToken");
      await Promise.all(ended.map((token) => token.destroy()));
      response.end();
    } else if (!request.url.startsWith("/interaction/")) {
      standard(request, response);
    } else if (request.method === "POST") {
      await allow(provider, request, response);
    } else {
      response.setHeader("Content-Type", "text/html").end(page);
    }
  });
  console.log(provider.issuer);
});

process.stdin.on("end", () => process.exit()).resume();
