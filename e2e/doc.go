// Package e2e tries the real binary as a user would. Tests with the build tag
// "real" also use the real hub, engines, model, MCP server and browser.
package e2e
