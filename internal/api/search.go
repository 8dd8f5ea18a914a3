package api

import "perch/internal/host"

// SearchTools waits for the index, and meanwhile tells how far that is.
var SearchTools = Stream[Query, Searching]{"/v1/tools/search"}

// Query asks for at most Limit tools.
type Query struct {
	Text  string `json:"text"`
	Limit int    `json:"limit"`
}

// Searching is the progress of the index or, once it is Over, the result.
type Searching struct {
	// Indexed of Total tools have their vector.
	Indexed int `json:"indexed"`
	Total   int `json:"total"`
	// Fetching says that the embedding model is being downloaded.
	Fetching bool `json:"fetching"`

	Over  bool        `json:"over"`
	Tools []host.Tool `json:"tools"`
	// Note says why search is only lexical, if it is.
	Note string `json:"note"`
}
