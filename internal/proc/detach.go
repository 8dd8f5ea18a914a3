package proc

import "os/exec"

// Detach starts cmd in a session of its own, so that it outlives this process
// and its terminal. The channel reports the exit, should that come first.
func Detach(cmd *exec.Cmd) (exited <-chan error, err error) {
	detach(cmd)
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	result := make(chan error, 1)
	go func() { result <- cmd.Wait() }()
	return result, nil
}
