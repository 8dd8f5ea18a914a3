package local

import (
	"cmp"
	"context"

	"perch/internal/llm"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
)

// tuning is what applies to requests, whichever engine answers them. It can change while the engine runs.
type tuning struct {
	known catalog.Profile
	// effort is for requests that name none.
	effort llm.Effort
}

// addTo adds to an engine's profile of a model what the engine does not know.
func (t tuning) addTo(profile llm.Profile, nativeTools bool) llm.Profile {
	effort := t.known.Effort(t.effort)
	profile.Thinks = t.known.Thinks == catalog.AlwaysThinks || t.known.Thinks != catalog.NeverThinks && effort != llm.NoThinking
	profile.Sampling = t.known.SamplingAt(effort)
	if !nativeTools {
		profile.Format = t.known.Format
	}
	return profile
}

// describe says in a status what applies to a request that sets nothing.
func (t tuning) describe(status Status) Status {
	profile := t.addTo(llm.Profile{}, status.Tools != promptedTools)
	status.CallFormat, status.Sampling = profile.Format, profile.Sampling
	switch {
	case profile.Thinks && t.known.HasEfforts():
		status.Reasoning = cmp.Or(string(t.known.Effort(t.effort)), "on")
	case profile.Thinks:
		status.Reasoning = "on"
	case t.known.Thinks != catalog.NeverThinks:
		status.Reasoning = "off"
	}
	return status
}

// tuned is an engine's server under a tuning.
type tuned struct {
	server engine.Server
	tuning
}

// Profile implements [llm.Model].
func (t tuned) Profile() llm.Profile { return t.addTo(t.server.Profile(), t.server.Info().NativeTools) }

// Chat implements [llm.Model].
func (t tuned) Chat(ctx context.Context, request llm.Request, emit func(llm.Event)) (llm.Reply, error) {
	request.Effort = cmp.Or(request.Effort, t.effort)
	return t.server.Chat(ctx, t.known.Apply(request), emit)
}
