package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"perch/internal/doctor"
)

func (a *app) doctorCommand() *cobra.Command {
	return a.reporting(a.command("doctor", "Check the model, Python, servers, brains and files, and name each mend", cobra.NoArgs, a.runChecks))
}

func (a *app) runChecks(ctx context.Context, _ []string) error {
	report := doctor.Run(ctx, a.Control)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err := a.report(report, func() { a.printChecks(report.Checks) }); err != nil || report.OK {
		return err
	}
	return errReported
}

func (a *app) printChecks(checks []doctor.Check) {
	counts := map[doctor.Status]int{}
	for _, check := range checks {
		counts[check.Status]++
		status := string(check.Status)
		if check.Status == doctor.Broken {
			status = strings.ToUpper(status)
		}
		if check.Subject != "" {
			check.Detail = check.Subject + ": " + check.Detail
		}
		a.print("%-8s %-8s %s", status, check.Name, check.Detail)
		if check.Mend != "" {
			a.print("%-17s → %s", "", check.Mend)
		}
	}
	a.print("\nBroken: %d. Warnings: %d.", counts[doctor.Broken], counts[doctor.Warning])
}
