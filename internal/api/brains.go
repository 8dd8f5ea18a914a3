package api

import "perch/internal/agent/routing"

// The routes by which the doctor and the terminal's chat see the brains as the daemon does.
var (
	Brains = Route[None, routing.Overview]{"/v1/brains"}
	// ListModels fails if the backend of that name cannot be reached.
	ListModels = Route[string, Listing]{"/v1/brains/models"}
)

// Listing is a backend's answer when it is asked for its models.
type Listing struct {
	// Targets are its models, each as "backend:model".
	Targets []string `json:"targets"`
	// Refusal and Status are what it said in their place.
	Refusal string `json:"refusal"`
	Status  int    `json:"status"`
}
