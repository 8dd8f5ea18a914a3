package local

import (
	"perch/internal/llm"
	"perch/internal/local/catalog"
	"perch/internal/local/engine"
)

// profiled is an engine's server, with what perch knows of its model.
type profiled struct {
	engine.Server
	known catalog.Profile
}

// Profile implements [llm.Model].
func (p profiled) Profile() llm.Profile {
	return withKnown(p.Server.Profile(), p.Info().NativeTools, p.known)
}

// withKnown adds to an engine's profile of a model what the engine does not know.
func withKnown(profile llm.Profile, nativeTools bool, known catalog.Profile) llm.Profile {
	if !nativeTools {
		profile.Format = known.Format
	}
	return profile
}
