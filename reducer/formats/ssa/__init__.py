"""What SPIR-V and XIR share: numbered SSA values, phis, and terminators that declare merges."""
