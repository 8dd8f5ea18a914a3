package e2e

import (
	"testing"

	"perch/internal/testkit/soak"
)

func (u *user) rig() soak.Rig { return soak.Rig{T: u.t, Home: u.home, Command: u.command} }

func TestKillsAtRandomMomentsLoseNothing(t *testing.T) {
	t.Parallel()
	newUser(t).rig().Kills(5)
}

func TestManyCallersGetTheirOwnAnswersWhileServersRestart(t *testing.T) {
	t.Parallel()
	newUser(t).rig().Calls(3000, 64)
}
