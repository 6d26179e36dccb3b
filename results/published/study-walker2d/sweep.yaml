format: 1
versions: {gaesweep: 0.1.0, stable-baselines3: 2.9.2, torch: 2.13.0+cpu, numba: 0.68.1,
  numpy: 2.4.6, gymnasium: 1.4.0, mujoco: 4.2.0}
commands:
- overrides: [sweep=study-walker2d, gae_lambda=0.95]
  settings: {env: Walker2d-v5, env.max_episode_steps: null, env.wrappers: null, gamma: 0.99,
    gae_lambda: 0.95, value_lambda: null, steps: 1000000, n_envs: 1, normalize: true,
    engine: compiled, source: null, numerics: 1, ppo.learning_rate: 0.0003, ppo.n_steps: 2048,
    ppo.batch_size: 64, ppo.n_epochs: 10, ppo.clip_range: 0.2, ppo.clip_range_vf: null,
    ppo.normalize_advantage: true, ppo.ent_coef: 0, ppo.vf_coef: 0.5, ppo.max_grad_norm: 0.5,
    ppo.use_sde: false, ppo.sde_sample_freq: -1, ppo.target_kl: null, ppo.net_arch: '[64,64]',
    ppo.activation_fn: tanh, ppo.ortho_init: true, ppo.log_std_init: 0}
  seeds: 0 1 2 3 4 5 6 7 8 9
  cells: cef07e28b3d43
  options: []
  origins:
  - env: Walker2d-v5
    wrappers: ''
    source: ''
    places: ['', '']
    cells: ''
- overrides: [sweep=study-walker2d]
  settings:
    env: Walker2d-v5
    env.max_episode_steps: null
    env.wrappers: null
    gamma: 0.99
    gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
    value_lambda: null
    steps: 1000000
    n_envs: 1
    normalize: true
    engine: compiled
    source: null
    numerics: 1
    ppo.learning_rate: 0.0003
    ppo.n_steps: 2048
    ppo.batch_size: 64
    ppo.n_epochs: 10
    ppo.clip_range: 0.2
    ppo.clip_range_vf: null
    ppo.normalize_advantage: true
    ppo.ent_coef: 0
    ppo.vf_coef: 0.5
    ppo.max_grad_norm: 0.5
    ppo.use_sde: false
    ppo.sde_sample_freq: -1
    ppo.target_kl: null
    ppo.net_arch: '[64,64]'
    ppo.activation_fn: tanh
    ppo.ortho_init: true
    ppo.log_std_init: 0
  seeds: 0 1 2 3 4 5 6 7 8 9
  cells: c0016c014eb07 c3202989a1c60 cdc611b3b559d cbcb1757f70f7 cef07e28b3d43 c482e2efaf6ca
    c4660c75e8e2e c2dbe8377e904
  options: []
  origins:
  - env: Walker2d-v5
    wrappers: ''
    source: ''
    places: ['', '']
    cells: ''
