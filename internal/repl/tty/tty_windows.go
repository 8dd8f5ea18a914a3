package tty

import (
	"io"
	"os"
	"os/exec"
	"time"

	"perch/internal/proc"
)

// CanAttach says that a person can use a child's terminal on this system.
const CanAttach = false

// Child is a command that ends with perch.
type Child struct {
	cmd    *exec.Cmd
	tree   *proc.Child
	output *os.File
}

// Start runs cmd, with a pipe as its stdout.
func Start(cmd *exec.Cmd) (*Child, error) {
	output, input, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer input.Close()
	cmd.Stdout = input
	tree, err := proc.Start(cmd)
	if err != nil {
		_ = output.Close()
		return nil, err
	}
	return &Child{cmd, tree, output}, nil
}

// Output is all that the child writes.
func (c *Child) Output() io.Reader { return c.output }

// Stop kills the child, and returns when it is gone.
func (c *Child) Stop() { c.tree.Stop(0) }

// Wait waits for the child, and says how it ended.
func (c *Child) Wait() *os.ProcessState {
	<-c.tree.Done()
	return c.cmd.ProcessState
}

// Interrupt reports false, since a process without a console cannot be signalled.
func (*Child) Interrupt() bool { return false }

// Without a terminal, there are neither keys nor signals to pass on.

func (*Child) Descendants(string, time.Time) (interrupt func()) { return func() {} }
func (*Child) Attach(func([]byte)) (detach func())              { return func() {} }
func (*Child) Type([]byte)                                      {}
func (*Child) Echoes() bool                                     { return true }
func (*Child) NeedsSuspending([]byte) bool                      { return false }
func (*Child) Suspend()                                         {}
func (*Child) InterruptAll()                                    {}
