format: 1
versions: {gaesweep: 0.1.0, stable-baselines3: 2.9.2, torch: 2.13.0+cpu, numba: 0.68.1,
  numpy: 2.4.6, gymnasium: 1.4.0}
commands:
- overrides: [sweep=study-pendulum]
  settings:
    env: Pendulum-v1
    env.max_episode_steps: null
    env.wrappers: null
    gamma: [0.9, 0.95, 0.99, 0.995]
    gae_lambda: [0, 0.5, 0.8, 0.9, 0.95, 0.97, 0.99, 1]
    value_lambda: null
    steps: 200000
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
  cells: cf396ce25bd73 c72f253b9bd7b c156b63d92f4d c57b4e34bdec7 cd0a935bc772a ce7dd276f1ce8
    cb4f5e3a2bb38 cda7b61bd3829 cf573dc28bf2c caed9e3ecb44d ce56fc47351ff cb78caba206ab
    c09bbefd192cb c40aa891b4d9d c77970747babe c6cbdf8c3c6bb c54421ca2c454 cc00b76db9f97
    c3a249eb5eb80 c7ad4b47cccb6 c1fb3127e0a64 c88c6d8b0af6b cfd28c46f7f11 c6c23e4f66bc7
    c76d399955ca1 cdacce920f624 ce8ca08e0fbe7 cd23902fa084e c29b5c2806db0 c8e39fb8a1237
    cb1deceab76e5 c2d5e9bd109c7
  options: []
  origins:
  - env: Pendulum-v1
    wrappers: ''
    source: ''
    places: ['', '']
    cells: ''
