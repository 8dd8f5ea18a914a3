package gateway

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"net/http"

	"perch/internal/host"
	"perch/internal/mcp/wire"
	"perch/internal/plain"
)

// client is who makes one request.
type client struct {
	gateway *Gateway
	access  *access
	// server and searches say which endpoint it asks.
	server   string
	searches bool
	// header is nil if it is not to be checked against the body.
	header http.Header
	// session is nil in the modern era, and for a client that skips "initialize".
	session *session

	modern       bool
	party, name  string
	capabilities json.RawMessage
	logLevel     string
}

// respond answers a request. revision is what its header says.
func (c *client) respond(ctx context.Context, request wire.Message, revision string, out *outbox) wire.Message {
	params := wire.ObjectOf(request.Params)
	if err := c.introduce(request.Method, params, revision); err != nil {
		return wire.Response(request.ID, nil, err)
	}
	if c.session != nil {
		var done func()
		ctx, done = c.session.track(ctx, request.ID)
		defer done()
	}
	offer, err := c.offer(ctx)
	var result json.RawMessage
	if err == nil {
		result, err = c.dispatch(ctx, offer, request, params, out)
	}
	if errors.Is(context.Cause(ctx), errWithdrawn) {
		return wire.Message{}
	}
	if !c.modern {
		return wire.Response(request.ID, result, err)
	}
	if err != nil {
		return wire.Response(request.ID, nil, modernError(err))
	}
	return wire.Response(request.ID, wire.Modernized(request.Method, result), nil)
}

// introduce finds the request's era, and what the client says of itself in it.
func (c *client) introduce(method string, params wire.Object, revision string) (err error) {
	c.modern, err = wire.CheckEra(method, params, revision, c.header)
	if c.modern {
		meta := params.Inner("_meta")
		c.name = meta.Inner(wire.MetaClientInfo).Text("name")
		c.capabilities, c.logLevel = meta.Get(wire.MetaCapabilities), meta.Text(wire.MetaLogLevel)
		c.session = nil
	} else if s := c.session; s != nil {
		c.party, c.name, c.capabilities, c.logLevel = s.id, s.name, s.capabilities, s.interests.level()
	}
	return err
}

func (c *client) checkMirrors(method string, params wire.Object, mirrors []wire.Mirror) error {
	if !c.modern || c.header == nil {
		return nil
	}
	return wire.CheckMirrors(c.header, method, params, mirrors)
}

// offer is what the client's endpoint offers.
func (c *client) offer(ctx context.Context) (offer, error) {
	g := c.gateway
	switch {
	case c.server != "":
		server, err := g.host.Server(c.server)
		if err != nil {
			return nil, wire.Errorf(wire.CodeInvalidRequest, "%v", err)
		}
		// A turn shares its servers' state with every other turn, whatever its brain's era.
		if c.access.callerOf == nil {
			server = server.InEra(ctx, c.modern)
		}
		return oneServer{server, c.modern}, nil
	case c.searches:
		return searchOnly{g.host}, nil
	default:
		return allServers{g.host, g.directory, c.modern}, nil
	}
}

func (c *client) dispatch(ctx context.Context, offer offer, request wire.Message, params wire.Object, out *outbox) (json.RawMessage, error) {
	method := request.Method
	switch {
	case wire.Subject(method) != "" || method == wire.Complete:
		return c.relay(ctx, offer, method, params, out)
	case c.modern && method == wire.Discover:
		greeting, err := offer.greeting(ctx)
		meta := wire.Object{}.With(wire.MetaServerInfo, c.identity(greeting))
		return introduction(greeting).With("supportedVersions", wire.Revisions).With("_meta", meta).JSON(), err
	case c.modern && method == wire.Listen:
		return c.listen(ctx, offer, request.ID, params, out)
	case !c.modern && method == wire.Initialize:
		return c.initialize(ctx, offer, params, out)
	case !c.modern && method == wire.Ping:
		return wire.Empty, nil
	case c.session != nil && method == wire.SetLogLevel:
		return wire.Empty, c.session.interests.setLevel(ctx, offer, params.Text("level"))
	case c.session != nil && method == wire.Subscribe:
		return wire.Empty, c.session.interests.subscribe(ctx, offer, params.Text("uri"))
	case c.session != nil && method == wire.Unsubscribe:
		c.session.interests.unsubscribe(params.Text("uri"))
		return wire.Empty, nil
	}
	list, isList := wire.ListOf(method)
	switch {
	case !isList:
		return nil, wire.Errorf(wire.CodeMethodNotFound, "the gateway has no method %q", plain.Excerpt(method, 80))
	case params.Text("cursor") != "":
		return nil, wire.Errorf(wire.CodeInvalidParams, "the gateway's lists have one page, and take no cursor")
	}
	entries, err := offer.list(ctx, list)
	return wire.Object{}.With(list.Field, wire.Array(entries)).JSON(), err
}

func (c *client) initialize(ctx context.Context, offer offer, params wire.Object, out *outbox) (json.RawMessage, error) {
	greeting, err := offer.greeting(ctx)
	if err != nil {
		return nil, err
	}
	revision := params.Text("protocolVersion")
	if !wire.IsLegacy(revision) {
		revision = wire.LastLegacy
	}
	c.name, c.capabilities = params.Inner("clientInfo").Text("name"), params.Get("capabilities")
	out.setHeader(wire.HeaderSession, c.gateway.sessions.begin(c, wire.Changing(greeting.capabilities.JSON())).id)
	return introduction(greeting).With("protocolVersion", revision).With("serverInfo", c.identity(greeting)).JSON(), nil
}

func introduction(greeting greeting) wire.Object {
	fields := wire.Object{}.With("capabilities", greeting.capabilities)
	if greeting.instructions != "" {
		fields = fields.With("instructions", greeting.instructions)
	}
	return fields
}

// identity names the home, by which its own host knows this gateway.
func (c *client) identity(greeting greeting) wire.Object {
	own := wire.Identity()
	return greeting.info.Default("name", own.Get("name")).Default("version", own.Get("version")).With(host.HomeField, c.gateway.home.ID())
}

// auditName is the client's name in the audit record.
func (c *client) auditName() string {
	return "gateway: " + cmp.Or(plain.Excerpt(c.name, 60), "unnamed client")
}
