format: 2
versions: {gaesweep: 0.2.0, stable-baselines3: 2.9.2, torch: 2.16.0, numba: 0.68.1,
  numpy: 2.5.5, gymnasium: 1.4.0, mujoco: 4.2.0}
commands:
- overrides: [sweep=study-inverted-pendulum]
  settings:
    env: InvertedPendulum-v5
    env.max_episode_steps: null
    env.wrappers: null
    gamma: 0.99
    gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
    value_lambda: null
    steps: 50000
    n_envs: 1
    normalize: true
    engine: compiled
    source: null
    numerics: 2
    frame_stack: null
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
  seeds: 0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27
    28 29
  cells: c9feddfd05a21 c557ac2b70b00 c7d1c81c51128 c0aa99dfd64da c312eec3693f1 c234b0e3c2ac9
    c1d2e8e0f907d cf9206b7c525a
  options: []
  origins:
  - env: InvertedPendulum-v5
    wrappers: ''
    source: ''
    places: ['']
    path_digests: [pe3b0c44298fc, pe3b0c44298fc]
    variants: v4f53cda18c2b vb8456093f977
    cells: ''
