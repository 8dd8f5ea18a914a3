// Perch is a private agent workbench that speaks MCP in both directions.
package main

import (
	"os"

	"perch/internal/cli"
)

func main() { os.Exit(cli.Main()) }
