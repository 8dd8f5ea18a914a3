package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/api"
	"perch/internal/host"
	"perch/internal/plain"
)

func (a *app) toolsCommand() *cobra.Command {
	list := a.command("list", "List the tools of all servers", cobra.NoArgs, func(ctx context.Context, _ []string) error {
		tools, err := callDaemon(ctx, a, api.ListTools, api.None{})
		if err != nil {
			return err
		}
		return a.report(tools, func() {
			if len(tools) == 0 {
				a.warn("There are no tools; see `perch servers list`.")
			}
			a.printTools(tools)
		})
	})
	call := a.command("call NAME [JSON]", "Call a tool, with its arguments as a JSON object", cobra.RangeArgs(1, 2), a.callTool)
	forget := a.command("forget NAME", `Withdraw the "always" that you gave to a tool`, cobra.ExactArgs(1), func(ctx context.Context, args []string) error {
		wasAllowed, err := callDaemon(ctx, a, api.ForgetTool, args[0])
		if err != nil {
			return err
		}
		return a.report(map[string]bool{"was_allowed": wasAllowed}, func() {
			if wasAllowed {
				a.print("%s is no longer allowed always.", args[0])
			} else {
				a.print("%s was not allowed always.", args[0])
			}
		})
	})
	return parent("tools", "See and call the servers' tools", a.reporting(list), a.toolsSearchCommand(), a.reporting(call), a.reporting(forget), a.toolsIndexCommand())
}

func (a *app) printTools(tools []host.Tool) {
	var rows [][]string
	for _, tool := range tools {
		rows = append(rows, []string{tool.Name, cmp.Or(plain.Excerpt(tool.Description, 70), "(no description)")})
	}
	a.table(rows...)
}

func (a *app) callTool(ctx context.Context, args []string) error {
	arguments := json.RawMessage("{}")
	if len(args) > 1 && args[1] != "" {
		arguments = json.RawMessage(args[1])
	}
	if json.Unmarshal(arguments, new(map[string]json.RawMessage)) != nil {
		return usagef(`the arguments are not a JSON object; write them as '{"name": "value"}'`)
	}
	result, err := callDaemon(ctx, a, api.CallTool, api.ToolCall{Name: args[0], Arguments: arguments})
	if err == nil {
		err = a.report(result, func() { a.print("%s", strings.TrimSuffix(result.Text, "\n")) })
	}
	if err == nil && result.IsError {
		return errReported
	}
	return err
}
