// Standin is a small real program for tests of faults. Its first argument makes
// it an engine, or an MCP server.
package main

import "os"

func main() {
	if os.Args[1] == "engine" {
		os.Exit(engine(os.Args[2:]))
	}
	serveMCP(os.Args[2:])
}
